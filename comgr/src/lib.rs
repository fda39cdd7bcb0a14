//! A safe wrapper over AMD's code object manager, versions 2 and 3.
