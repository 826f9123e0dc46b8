//! What podgate does when things break, and the commands that an operator reaches for then.

mod chaos;
mod failover;
mod kueue;
mod migrate;
mod monitoring;
mod moving;
mod namespaces;
mod neighbours;
mod nodes;
mod obstacles;
mod outages;
mod release;
mod startup;
mod support;
mod throttling;
mod upgrade;
mod watches;
