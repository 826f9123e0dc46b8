//! Connects the engine to a cluster: watches become facts, effects become writes.
