"""The shape of every record, said once for the server that returns it and the client that reads it.

They are typed dicts: plain JSON objects at run time, whose field names mypy checks.
"""
