"""The networks, one file per kind: its plain settings, which a saved model holds, and the module that they build."""
