//! The queue resources, in Kueue's API group.
