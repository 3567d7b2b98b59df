"""The fourteen action types, in folders by what they do.

`ingest/` takes records in, `deliver/` sends them out, `notify/` tells people and services, `data/`
builds tables, and `answers/` matches a bank's answers to payments. To find a type's class, start at
`runtime/action_registry.py`. The modules beside the folders only keep old plug-ins' imports
working.
"""
