//! A model cluster around the real engine.
