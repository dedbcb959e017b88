"""The built-in decision rules, each a plugin on the public API."""
