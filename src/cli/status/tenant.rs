//! The status for a user who may read only their namespace.

use serde::Serialize;

use crate::cli::live::OwnQueue;
use crate::cli::shared::Answer;
use crate::cli::shared::page::{Cell, DIM, Page};

#[derive(Serialize)]
pub struct OwnQueues {
    pub queues: Vec<OwnQueue>,
}

impl Answer for OwnQueues {
    const KIND: &str = "LocalQueues";

    fn render(&self, page: &mut Page) {
        if self.queues.is_empty() {
            page.line("The namespace has no LocalQueue.");
        }
        self.queues.iter().for_each(|queue| queue.render(page));
        page.gap();
        page.line(Cell::styled(
            DIM,
            "The whole tree needs the read rights of the ClusterRole podgate-queue-admin.",
        ));
    }
}
