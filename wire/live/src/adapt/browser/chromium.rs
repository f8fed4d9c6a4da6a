//! Chromium, through the DevTools protocol on its descriptors 3 and 4.

use std::fs;
use std::io::{BufReader, Write};
use std::os::fd::AsRawFd;
use std::os::unix::net::UnixStream;
use std::os::unix::process::CommandExt;
use std::process::Command;
use std::time::{Duration, Instant};

use anyhow::{Context, Result, bail, ensure};
use nix::errno::Errno;
use nix::libc;
use serde_json::{Value, json};

use super::{Driver, PATIENCE, Profile, Visit, read_until};

/// Its last words where users may make no namespaces, and it has no setuid helper.
pub const NO_SANDBOX: &str = "No usable sandbox";

/// Gives the size of the body. The events tell the rest, by the clock of the process that has the socket.
const FETCH: &str = "async (url, timeout) => {
    const signal = AbortSignal.timeout(timeout);
    const options = {cache: 'no-store', credentials: 'omit', redirect: 'manual', signal};
    let bytes = 0;
    for await (const chunk of (await fetch(url, options)).body ?? []) bytes += chunk.length;
    return bytes;
}";

/// After these errors in a handshake over TCP, it has tried once more with older algorithms.
const TRIED_TWICE: [&str; 4] = [
    "net::ERR_CONNECTION_CLOSED",
    "net::ERR_CONNECTION_RESET",
    "net::ERR_SSL_PROTOCOL_ERROR",
    "net::ERR_SSL_VERSION_OR_CIPHER_MISMATCH",
];

pub struct Chromium {
    pipe: BufReader<UnixStream>,
    events: Vec<Value>,
    tab: Option<Tab>,
}

/// A blank page without a window. Its context has its own connections, tickets and verified chains.
struct Tab {
    context: Value,
    target: Value,
    session: Value,
}

pub fn furnish(profile: &Profile) -> Result<()> {
    let mut preferences: Value = serde_json::from_str(&profile.preferences).context("config is no JSON")?;
    ensure!(preferences.is_object(), "config is no JSON object");
    // What the policy CACertificates sets, without a file in /etc.
    preferences["certificates"] = json!({"ca_certificates": profile.roots});
    fs::create_dir(profile.folder.join("Default"))?;
    Ok(fs::write(profile.folder.join("Default/Preferences"), preferences.to_string())?)
}

pub fn start(mut command: Command, profile: &Profile, patience: Duration) -> Result<(u32, Box<dyn Driver>)> {
    // All share one core. Waking up must not take it from the process that reads the page, or its last
    // byte is timed 2 ms late. The browser inherits this.
    // SAFETY: the kernel reads one structure, for which zeros are valid.
    Errno::result(unsafe {
        libc::syscall(
            libc::SYS_sched_setscheduler,
            0,
            libc::SCHED_BATCH,
            &std::mem::zeroed::<libc::sched_param>(),
        )
    })?;

    let (ours, its) = UnixStream::pair()?;
    ours.set_read_timeout(Some(patience))?;
    command.arg("--remote-debugging-pipe").arg(format!("--user-data-dir={}", profile.folder.display()));
    let hand_over = move || {
        for number in [3, 4] {
            // SAFETY: the call takes no pointer. The rows and the output took 3 and 4, so `its` is neither.
            Errno::result(unsafe { libc::dup2(its.as_raw_fd(), number) })?;
        }
        Ok(())
    };
    // SAFETY: `hand_over` makes only system calls that are allowed between fork and exec.
    let pid = unsafe { command.pre_exec(hand_over) }.spawn().context("cannot start setpriv")?.id();
    drop(command); // With it goes our copy of its end, so that we notice when it ends.

    let mut browser = Chromium { pipe: BufReader::new(ours), events: Vec::new(), tab: None };
    // It opens no tab without a window until it has one with a window.
    let began = Instant::now();
    while browser.call(None, "Target.getTargets", json!({"filter": [{"type": "page"}]}))?["targetInfos"][0]
        .is_null()
    {
        ensure!(began.elapsed() < PATIENCE, "it opened no page");
        std::thread::sleep(Duration::from_millis(20));
    }
    Ok((pid, Box::new(browser)))
}

impl Driver for Chromium {
    fn reset(&mut self, keep_tickets: bool) -> Result<()> {
        if keep_tickets {
            let answer = self.evaluate("chrome.benchmarking.closeConnections()")?;
            ensure!(answer["exceptionDetails"].is_null(), "it cannot close its connections");
            return Ok(());
        }
        if let Some(tab) = self.tab.take() {
            self.call(None, "Target.closeTarget", json!({"targetId": tab.target}))?;
            self.call(None, "Target.disposeBrowserContext", json!({"browserContextId": tab.context}))?;
        }
        let context = self.call(None, "Target.createBrowserContext", json!({}))?["browserContextId"].take();
        let blank = json!({"url": "about:blank", "browserContextId": context, "hidden": true});
        let target = self.call(None, "Target.createTarget", blank)?["targetId"].take();
        let attach = json!({"targetId": target, "flatten": true});
        let session = self.call(None, "Target.attachToTarget", attach)?["sessionId"].take();
        self.call(Some(&session), "Network.enable", json!({"maxTotalBufferSize": 1}))?;
        self.tab = Some(Tab { context, target, session });
        Ok(())
    }

    fn visit(&mut self, url: &str, timeout_ms: u64) -> Result<Visit> {
        self.events.clear();
        let answer = self.evaluate(&format!("({FETCH})({}, {timeout_ms})", json!(url)))?;
        let thrown = &answer["exceptionDetails"]["exception"];
        if self.event("Network.requestWillBeSent").is_null() {
            bail!("it cannot ask for {url}: {}", thrown["description"]);
        }
        while self.event("Network.loadingFinished").is_null() && self.event("Network.loadingFailed").is_null()
        {
            let event = self.read()?;
            self.events.push(event);
        }
        let redirect = &self.event("Network.requestWillBeSent")["redirectResponse"];
        let response = self.event("Network.responseReceived").get("response").unwrap_or(redirect);
        // In milliseconds after `requestTime`, which is in seconds. What did not happen is negative.
        let time = |name: &str| response["timing"][name].as_f64().filter(|time| *time >= 0.0);
        let since_connect = |ms: Option<f64>| Some(((ms? - time("connectStart")?) * 1e6).round() as i64);
        let finished = self.event("Network.loadingFinished")["timestamp"].as_f64();
        let error = self.event("Network.loadingFailed")["errorText"].as_str();
        let is_late = thrown["description"].as_str().is_some_and(|text| text.contains("TimeoutError"));
        let (tls, text) =
            (&response["securityDetails"], |it: &Value| it.as_str().unwrap_or_default().to_owned());
        let has_asked = !self.event("Network.requestWillBeSentExtraInfo").is_null();
        Ok(Visit {
            failed_twice: !has_asked && error.is_some_and(|error| TRIED_TWICE.contains(&error)),
            error: is_late.then_some("TIMEOUT").or(error).map(str::to_owned),
            status: response["status"].as_u64(),
            protocol: text(&response["protocol"]),
            version: text(&tls["protocol"]),
            group: text(&tls["keyExchangeGroup"]),
            cipher: text(&tls["cipher"]),
            bytes: answer["result"]["value"].as_u64().unwrap_or(0),
            signature: tls["serverSignatureAlgorithm"].as_u64().map(|id| id as u16),
            client_ns: since_connect(time("connectEnd")),
            ttfb_ns: since_connect(time("receiveHeadersStart")),
            ttlb_ns: since_connect(finished.zip(time("requestTime")).map(|(end, start)| (end - start) * 1e3)),
            ..Visit::default()
        })
    }
}

impl Chromium {
    fn evaluate(&mut self, script: &str) -> Result<Value> {
        let session = self.tab.as_ref().context("it has no tab")?.session.clone();
        self.call(Some(&session), "Runtime.evaluate", json!({"expression": script, "awaitPromise": true}))
    }

    /// One at a time, so all can have the same number.
    fn call(&mut self, session: Option<&Value>, method: &str, params: Value) -> Result<Value> {
        let mut request = json!({"id": 1, "method": method, "params": params});
        if let Some(session) = session {
            request["sessionId"] = session.clone();
        }
        self.pipe.get_mut().write_all(format!("{request}\0").as_bytes()).context("it has ended")?;
        loop {
            let mut message = self.read()?;
            if message["id"] == 1 {
                ensure!(message["error"].is_null(), "{method}: {}", message["error"]["message"]);
                return Ok(message["result"].take());
            }
            self.events.push(message);
        }
    }

    fn read(&mut self) -> Result<Value> {
        let message: Value = serde_json::from_slice(&read_until(&mut self.pipe, 0)?)?;
        ensure!(message["method"] != "Inspector.targetCrashed", "its tab has crashed");
        Ok(message)
    }

    /// The latest of that name, or null.
    fn event(&self, name: &str) -> &Value {
        self.events
            .iter()
            .rfind(|event| event["method"] == name)
            .map_or(&Value::Null, |event| &event["params"])
    }
}
