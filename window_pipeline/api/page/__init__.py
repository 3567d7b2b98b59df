"""The review page: rendered on the server, with no script.

Start at `app.py`. `sessions.py` says who a request is from, `views.py` has what they can see and
`forms.py` what they can do.
"""
