//! Firefox, through its debugger's protocol. That lets scripts use its network library.
//!
//! Marionette and WebDriver listen only on TCP, where any local user could connect first. The debugger
//! takes a Unix socket, which lies in the browser's private folder.

use std::fs;
use std::io::{BufReader, Read, Write};
use std::os::unix::net::UnixStream;
use std::process::Command;
use std::time::{Duration, Instant};

use anyhow::{Context, Result, bail, ensure};
use serde_json::{Value, json};

use super::{Driver, PATIENCE, Profile, Visit, read_until};

const SCRIPT: &str = include_str!("firefox.js");
const DEBUGGING: &str = r#"
user_pref("devtools.chrome.enabled", true);
user_pref("devtools.debugger.remote-enabled", true);
user_pref("devtools.debugger.prompt-connection", false);
"#;

pub struct Firefox {
    socket: BufReader<UnixStream>,
    /// The actor that evaluates scripts in the browser's own window.
    console: Value,
}

pub fn furnish(profile: &Profile) -> Result<()> {
    Ok(fs::write(profile.folder.join("user.js"), format!("{}{DEBUGGING}", profile.preferences))?)
}

pub fn start(mut command: Command, profile: &Profile, patience: Duration) -> Result<(u32, Box<dyn Driver>)> {
    let path = profile.folder.join("debugger");
    command.arg("--profile").arg(profile.folder).arg("--start-debugger-server").arg(&path);
    let (mut child, began) = (command.spawn().context("cannot start setpriv")?, Instant::now());
    let socket = loop {
        if let Ok(socket) = UnixStream::connect(&path) {
            break socket;
        }
        if let Some(status) = child.try_wait()? {
            bail!("it has ended ({status})");
        }
        ensure!(began.elapsed() < PATIENCE, "it did not start within {PATIENCE:?}");
        std::thread::sleep(Duration::from_millis(10));
    };
    socket.set_read_timeout(Some(patience))?;
    let mut browser = Firefox { socket: BufReader::new(socket), console: Value::Null };
    browser.read()?; // its greeting
    let process = browser.call(json!({"to": "root", "type": "getProcess", "id": 0}), "processDescriptor")?;
    let target = json!({"to": process["processDescriptor"]["actor"], "type": "getTarget"});
    browser.console = browser.call(target, "process")?["process"]["consoleActor"].take();
    browser.run("prepare", json!([profile.roots]))?;
    Ok((child.id(), Box::new(browser)))
}

impl Driver for Firefox {
    fn reset(&mut self, keep_tickets: bool) -> Result<()> {
        self.run("reset", json!([keep_tickets])).map(drop)
    }

    fn visit(&mut self, url: &str, timeout_ms: u64) -> Result<Visit> {
        Ok(serde_json::from_value(self.run("visit", json!([url, timeout_ms]))?)?)
    }
}

impl Firefox {
    /// Calls a function of the script. The protocol passes only a string whole, and no rejection's reason.
    fn run(&mut self, function: &str, arguments: Value) -> Result<Value> {
        let text = format!(
            "(async () => {{ {SCRIPT}\nreturn {function}(...{arguments}); }})()
                .then(value => ({{value}}), error => ({{error: `${{error}}`}})).then(JSON.stringify)"
        );
        let request =
            json!({"to": self.console, "type": "evaluateJSAsync", "text": text, "mapped": {"await": true}});
        let reply = self.call(request, "hasException")?;
        let result = reply["result"].as_str().with_context(|| reply["exceptionMessage"].to_string())?;
        let mut result: Value = serde_json::from_str(result)?;
        ensure!(result["error"].is_null(), "{function}: {}", result["error"]);
        Ok(result["value"].take())
    }

    /// The answer is the next message that has `key`. Events come in between.
    fn call(&mut self, request: Value, key: &str) -> Result<Value> {
        let text = request.to_string();
        self.socket
            .get_mut()
            .write_all(format!("{}:{text}", text.len()).as_bytes())
            .context("it has ended")?;
        loop {
            let message = self.read()?;
            ensure!(message["error"].is_null(), "{}: {}", request["type"], message["message"]);
            if message.get(key).is_some() {
                return Ok(message);
            }
        }
    }

    fn read(&mut self) -> Result<Value> {
        let length = String::from_utf8(read_until(&mut self.socket, b':')?)?.parse()?;
        Ok(serde_json::from_reader(self.socket.by_ref().take(length))?)
    }
}
