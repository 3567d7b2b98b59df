"""The actions that build tables and files from other tables and files."""
