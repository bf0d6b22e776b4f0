//! Online tabular and linear reinforcement learning in fixed memory.
