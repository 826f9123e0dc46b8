//! Headless Chromium, driven through chromedriver.

use std::net::SocketAddr;
use std::os::unix::fs::MetadataExt;
use std::process::Command;

use http_body_util::BodyExt;
use hyper_util::rt::TokioIo;
use podgate_e2e::{
    Context, Process, Result, Sandbox, Value, ensure, eventually, free_address, json,
};

pub struct Browser {
    address: SocketAddr,
    session: String,
    _driver: Process,
    /// Ends the browser's processes too.
    _sandbox: Sandbox,
}

pub async fn send(
    address: SocketAddr,
    request: http::Request<String>,
) -> Result<http::Response<String>> {
    let stream = TokioIo::new(tokio::net::TcpStream::connect(address).await?);
    let (mut sender, connection) = hyper::client::conn::http1::handshake(stream).await?;
    tokio::spawn(connection);
    let (head, body) = sender.send_request(request).await?.into_parts();
    let body = String::from_utf8(body.collect().await?.to_bytes().into())?;
    Ok(http::Response::from_parts(head, body))
}

async fn call(address: SocketAddr, path: &str, body: Value) -> Result<Value> {
    let request = http::Request::post(path).header("host", address.to_string());
    let response = send(address, request.body(body.to_string())?).await?;
    ensure!(response.status().is_success(), "{}", response.body());
    Ok(serde_json::from_str::<Value>(response.body())?["value"].take())
}

impl Browser {
    pub async fn open(url: &str) -> Result<Self> {
        let (sandbox, address) = (Sandbox::new()?, free_address()?);
        let mut command = Command::new("chromedriver");
        command
            .arg(format!("--port={}", address.port()))
            .env("TMPDIR", sandbox.folder());
        let driver = (sandbox.spawn("chromedriver", &mut command))
            .context("this test needs chromium and chromedriver on PATH")?;
        driver
            .serves(async || Ok(tokio::net::TcpStream::connect(address).await.map(drop)?))
            .await?;

        let mut flags = vec![
            "--headless",
            "--disable-gpu",
            "--disable-quic",
            "--disable-dev-shm-usage",
            "--disable-component-update",
            "--no-proxy-server",
        ];
        if sandbox.folder().metadata()?.uid() == 0 {
            flags.push("--no-sandbox");
        }
        let wanted = json!({"goog:chromeOptions": {"args": flags}, "goog:loggingPrefs": {"browser": "WARNING"}});
        let session = call(
            address,
            "/session",
            json!({"capabilities": {"alwaysMatch": wanted}}),
        )
        .await?;
        let browser = Self {
            address,
            session: session["sessionId"].as_str().context("no session")?.into(),
            _driver: driver,
            _sandbox: sandbox,
        };
        browser.go(url).await?;
        Ok(browser)
    }

    pub async fn go(&self, url: &str) -> Result<()> {
        self.call("url", json!({"url": url})).await.map(drop)
    }

    /// A window itself cannot be as narrow as a phone.
    pub async fn resize(&self, width: u32, height: u32) -> Result<()> {
        let screen =
            json!({"width": width, "height": height, "deviceScaleFactor": 1, "mobile": false});
        let command = json!({"cmd": "Emulation.setDeviceMetricsOverride", "params": screen});
        self.call("goog/cdp/execute", command).await.map(drop)
    }

    async fn call(&self, path: &str, body: Value) -> Result<Value> {
        call(
            self.address,
            &format!("/session/{}/{path}", self.session),
            body,
        )
        .await
    }

    pub async fn evaluate(&self, expression: &str) -> Result<Value> {
        let script = json!({"script": format!("return {expression}"), "args": []});
        self.call("execute/sync", script).await
    }

    /// Waits until the element's visible text holds these words.
    pub async fn shows(&self, selector: &str, words: &str) -> Result<()> {
        eventually(&format!("{selector} shows {words:?}"), async || {
            let text = format!("document.querySelector({selector:?}).innerText");
            let text = self.evaluate(&text).await?;
            ensure!(
                text.as_str().is_some_and(|t| t.contains(words)),
                "it shows {text}"
            );
            Ok(())
        })
        .await
    }

    pub async fn type_into(&self, selector: &str, text: &str) -> Result<()> {
        self.act(selector, "value", json!({"text": text})).await
    }

    pub async fn click(&self, selector: &str) -> Result<()> {
        // The page may replace the element between finding and clicking it.
        eventually(selector, async || {
            self.act(selector, "click", json!({})).await
        })
        .await
    }

    async fn act(&self, selector: &str, action: &str, body: Value) -> Result<()> {
        let found = self
            .call(
                "element",
                json!({"using": "css selector", "value": selector}),
            )
            .await?;
        let id = found
            .as_object()
            .and_then(|found| found.values().next()?.as_str());
        let path = format!("element/{}/{action}", id.context("no element")?);
        self.call(&path, body).await.map(drop)
    }

    /// Script errors, failed loads and breaches of the content security policy.
    pub async fn complaints(&self) -> Result<Value> {
        self.call("se/log", json!({"type": "browser"})).await
    }
}
