"""The kinds of network input, one file each. ``base`` has the protocol, and ``kinds`` the list."""
