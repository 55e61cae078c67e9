"""The sampler as a state machine of pure functions. It knows nothing of MPI, files or the clock.

SMC -> Warmup <-> Sampling <-> SMC, for a later replicate
         |<-> SMC        a replicate, or a fresh start under a symmetry
         |<-> Boosted    dynamic temperature
         '<-> Done       the best-fit search, which a new guess reopens

A run continued from its stored walkers enters at Warmup.
"""
