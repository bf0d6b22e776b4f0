//! The device end of the haltere link, and policy slots in flash.
