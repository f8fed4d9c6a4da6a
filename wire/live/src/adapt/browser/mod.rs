//! A real browser as the client. One serves a whole run, and forgets the server between two visits.
//!
//! It fetches the page and does not show it, so it asks for nothing else and runs none of the server's scripts.

mod chromium;
mod firefox;
mod unprivileged;
mod visit;

use std::env;
use std::fs::{self, File};
use std::io::{self, ErrorKind};
use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};
use std::sync::{Mutex, PoisonError};
use std::time::Duration;

use anyhow::{Context, Result, anyhow};
use nix::sys::prctl;
use nix::sys::signal::{Signal, killpg};
use nix::unistd::Pid;
use pqtap_protocol::{Log, Pace, exit, now_ns, run_client};
use serde_json::json;

use super::output::Output;
use super::{Program, family};
use unprivileged::User;
use visit::Visit;

/// How long a browser may take to start, or to answer beyond a visit's deadline.
const PATIENCE: Duration = Duration::from_secs(45);
/// For so long it must have been idle: after its start, which comes in bursts, and around each visit.
const STILL_AT_FIRST: Duration = Duration::from_millis(150);
const STILL: Duration = Duration::from_millis(15);
/// In its folder, since it may write nowhere else.
const OWN_KEYLOG: &str = "keylog";

#[derive(Clone, Copy, clap::ValueEnum)]
enum Engine {
    Chromium,
    Firefox,
}

#[derive(clap::Args)]
pub struct Options {
    #[arg(long)]
    engine: Engine,
    #[arg(long)]
    url: String,
    /// The size that the page must have. With 0, any response will do.
    #[arg(long)]
    page_bytes: u64,
    /// The response must come over HTTP/3.
    #[arg(long)]
    quic: bool,
    /// Where to write its secrets.
    #[arg(long)]
    keylog: Option<PathBuf>,
    #[command(flatten)]
    pace: Pace,
    /// Its file `config` has the preferences, and `ca.pem` the roots to trust.
    #[command(flatten)]
    pub program: Program,
}

/// The remote control of a browser.
trait Driver: Send {
    /// Closes its connections, and forgets which chains it has verified and, unless told, its tickets.
    fn reset(&mut self, keep_tickets: bool) -> Result<()>;
    fn visit(&mut self, url: &str, timeout_ms: u64) -> Result<Visit>;
}

pub fn connect(options: &Options) -> Result<()> {
    let (program, output) = (&options.program, Output::new()?);
    let log = Log::open(&program.run, family::cpu)?;
    let explain = |error: anyhow::Error| {
        anyhow!("{} failed: {error:#}. Its output ends: {}", program.name, output.tail())
    };
    prctl::set_child_subreaper(true)?;
    let open =
        |path| io::Result::Ok((File::create_new(program.folder.join(OWN_KEYLOG))?, File::create(path)?));
    let keylogs = options.keylog.as_ref().map(open).transpose()?;
    let (group, driver) = start(options, &output).map_err(explain)?;
    let warning = output.contains(chromium::NO_SANDBOX).then(|| {
        format!(
            "{} ran without its sandbox, which needs user namespaces or the package chromium-sandbox",
            program.name
        )
    });
    let driver = Mutex::new(driver);
    let attempt = || -> Result<Visit> {
        let mut driver = driver.lock().unwrap_or_else(PoisonError::into_inner);
        killpg(group, Signal::SIGCONT)?;
        family::settle(STILL);
        let start_ns = now_ns();
        let mut visit = driver.visit(&options.url, program.run.timeout_ms)?;
        (visit.start_ns, visit.end_ns) = (start_ns, now_ns());
        driver.reset(program.run.resume)?;
        pause(group, STILL)?;
        if let Some((own, ours)) = &keylogs {
            io::copy(&mut &*own, &mut &*ours)?;
        }
        output.trim().map(|()| visit)
    };
    let ready = json!({"event": "ready", "pid": group.as_raw(), "threads": true, "warning": warning});
    run_client((&program.run, &options.pace), &log, &ready, |row| {
        let visit = attempt().unwrap_or_else(|error| exit(Err(explain(error))));
        if visit.failed_twice {
            log.record(0, |second| visit.clone().record(second, options));
        }
        visit.record(row, options)
    })
}

fn start(options: &Options, output: &Output) -> Result<(Pid, Box<dyn Driver>)> {
    let profile = Profile::read(&options.program.folder)?;
    match options.engine {
        Engine::Chromium => chromium::furnish(&profile),
        Engine::Firefox => firefox::furnish(&profile),
    }?;
    let user = User::owning(profile.folder).context("cannot give its folder to another user")?;
    let command = || command(options, user, output);
    let patience = PATIENCE + Duration::from_millis(options.program.run.timeout_ms);
    let (pid, mut driver) = match options.engine {
        Engine::Chromium => match chromium::start(command()?, &profile, patience) {
            Err(_) if output.contains(chromium::NO_SANDBOX) => {
                let mut unconfined = command()?;
                unconfined.arg("--no-sandbox");
                chromium::start(unconfined, &profile, patience)
            }
            outcome => outcome,
        },
        Engine::Firefox => firefox::start(command()?, &profile, patience),
    }?;
    driver.reset(false)?;
    let group = Pid::from_raw(pid as i32);
    pause(group, STILL_AT_FIRST).map(|()| (group, driver))
}

/// It knows nothing of the user's home, display or proxy, and all that it writes is in its folder.
fn command(options: &Options, user: User, output: &Output) -> Result<Command> {
    let program = &options.program;
    let mut bare = user.command(&program.command[0]);
    bare.env_clear().envs(env::var_os("PATH").map(|path| ("PATH", path)));
    bare.env("HOME", &program.folder).env("TMPDIR", &program.folder);
    bare.envs(options.keylog.is_some().then(|| ("SSLKEYLOGFILE", program.folder.join(OWN_KEYLOG))));
    program.complete(bare, Stdio::null(), output)
}

/// Its chores must delay neither its own visits nor those of the runs with which it takes turns.
fn pause(group: Pid, still: Duration) -> Result<()> {
    family::settle(still);
    Ok(killpg(group, Signal::SIGSTOP)?)
}

/// What a new profile starts with.
struct Profile<'a> {
    folder: &'a Path,
    preferences: String,
    /// In base64.
    roots: Vec<String>,
}

impl<'a> Profile<'a> {
    fn read(folder: &'a Path) -> Result<Self> {
        let pem = fs::read_to_string(folder.join("ca.pem")).context("cannot read the root")?;
        let blocks = pem.split("-----BEGIN CERTIFICATE-----").skip(1);
        let roots = blocks.filter_map(|block| Some(block.split_once('-')?.0.split_whitespace().collect()));
        Ok(Self { folder, preferences: fs::read_to_string(folder.join("config"))?, roots: roots.collect() })
    }
}

/// The next message, or piece of one, without the byte that ends it.
fn read_until(from: &mut impl io::BufRead, end: u8) -> Result<Vec<u8>> {
    let mut bytes = Vec::new();
    match from.read_until(end, &mut bytes).map_err(|error| error.kind()) {
        Ok(_) if bytes.pop() == Some(end) => Ok(bytes),
        Err(ErrorKind::WouldBlock) => Err(anyhow!("it hung")),
        _ => Err(anyhow!("it has ended")),
    }
}
