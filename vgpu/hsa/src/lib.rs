//! An HSA runtime whose only GPU is a virtual gfx1100.
