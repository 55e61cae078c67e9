"""One invocation of a job: the round loop, the ranks that serve it, and when to save or stop.

The clock and the number of ranks decide who computes what and when, never what is computed.
"""
