//! Checks that any codec must pass.
