//! The host end of the haltere link.
