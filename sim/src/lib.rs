//! A plant and a controller in closed loop.
