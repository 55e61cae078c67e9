"""The command line. Handlers import what they need, so that --help is quick."""
