//! Decodes RDNA3 machine code.
