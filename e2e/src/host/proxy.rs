//! A loopback TCP proxy. It stands in for a Service, and for a network that fails.

use std::net::{Ipv4Addr, SocketAddr};
use std::sync::{Arc, Mutex};

use anyhow::Result;
use tokio::io::copy_bidirectional;
use tokio::net::{TcpListener, TcpStream};
use tokio::sync::watch;
use tokio::task::{JoinHandle, JoinSet};

/// Faults are counted, so that a connection can tell which came after it opened.
#[derive(Clone, Copy, Default)]
struct Faults {
    cuts: u64,
    stalls: u64,
    partitioned: bool,
}

/// Passes each connection to the next backend that accepts it.
pub struct Proxy {
    address: SocketAddr,
    backends: Arc<Mutex<Vec<SocketAddr>>>,
    faults: watch::Sender<Faults>,
    acceptor: JoinHandle<()>,
}

impl Proxy {
    pub async fn start(backends: &[SocketAddr]) -> Result<Self> {
        let listener = TcpListener::bind((Ipv4Addr::LOCALHOST, 0)).await?;
        let backends = Arc::new(Mutex::new(backends.to_vec()));
        let (faults, news) = watch::channel(Faults::default());
        Ok(Self {
            address: listener.local_addr()?,
            acceptor: tokio::spawn(accept(listener, backends.clone(), news)),
            backends,
            faults,
        })
    }

    pub fn address(&self) -> SocketAddr {
        self.address
    }

    pub fn add_backend(&self, backend: SocketAddr) {
        self.backends.lock().unwrap().push(backend);
    }

    /// Open connections to it stay.
    pub fn remove_backend(&self, backend: SocketAddr) {
        self.backends.lock().unwrap().retain(|&b| b != backend);
    }

    /// Closes every open connection. New ones work.
    pub fn cut(&self) {
        self.faults.send_modify(|faults| faults.cuts += 1);
    }

    /// Every open connection goes silent for good, without closing. New ones work.
    pub fn stall(&self) {
        self.faults.send_modify(|faults| faults.stalls += 1);
    }

    /// Holds back all traffic, on new connections too, until [`heal`](Self::heal) delivers it.
    pub fn partition(&self) {
        self.faults.send_modify(|faults| faults.partitioned = true);
    }

    pub fn heal(&self) {
        self.faults.send_modify(|faults| faults.partitioned = false);
    }
}

impl Drop for Proxy {
    fn drop(&mut self) {
        self.acceptor.abort();
    }
}

async fn accept(
    listener: TcpListener,
    backends: Arc<Mutex<Vec<SocketAddr>>>,
    faults: watch::Receiver<Faults>,
) {
    let mut connections = JoinSet::new();
    for turn in 0.. {
        let Ok((client, _)) = listener.accept().await else {
            continue;
        };
        let mut order = backends.lock().unwrap().clone();
        let first = turn % order.len().max(1);
        order.rotate_left(first);
        connections.spawn(relay(client, order, faults.clone()));
        while connections.try_join_next().is_some() {}
    }
}

async fn relay(
    mut client: TcpStream,
    backends: Vec<SocketAddr>,
    mut faults: watch::Receiver<Faults>,
) {
    let at_opening = *faults.borrow();
    let mut copy = std::pin::pin!(async {
        for backend in backends {
            if let Ok(mut server) = TcpStream::connect(backend).await {
                let _ = (client.set_nodelay(true), server.set_nodelay(true));
                let _ = copy_bidirectional(&mut client, &mut server).await;
                return;
            }
        }
    });
    loop {
        let now = *faults.borrow_and_update();
        if now.cuts > at_opening.cuts {
            return;
        }
        let flowing = !now.partitioned && now.stalls == at_opening.stalls;
        tokio::select! {
            biased;
            changed = faults.changed() => if changed.is_err() { return },
            () = &mut copy, if flowing => return,
        }
    }
}
