//! Parses PTX to a typed syntax tree with spans.
