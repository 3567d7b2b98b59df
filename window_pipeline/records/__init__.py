"""File formats, and the rules that records pass through.

Start at `read/parse.py` for the way in and `write/render.py` for the way out. Both use `formats/`
for a file's layout, `values/` for types and `rules/` for corrections and validation. `dedupe/`
finds duplicates, and `infer/` drafts a spec.
"""
