//! Tests of the engine in the model cluster.
