//! Speaks to a cluster, for the controller and the command line alike: [`read`] lists and watches
//! through an [`api_server`], and [`facts`] turns what it finds into what the engine knows.

mod access;
pub mod api_server;
pub mod facts;
pub mod fence;
pub mod kueue;
pub mod patches;
pub mod paths;
pub mod read;
pub mod retry;
pub mod verdict;

pub use access::Access;
