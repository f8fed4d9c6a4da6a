//! A browser parses what a server sends, and needs none of the rights with which pqtap sets up networks.

use std::ffi::OsStr;
use std::os::unix::fs::{MetadataExt, lchown};
use std::path::Path;
use std::process::Command;
use std::{fs, io};

/// Debian and systemd give this number to no account. `nobody` may own other programs' files.
const USER: u32 = 65533;

/// Who runs the browser. It has no capability in any case.
#[derive(Clone, Copy)]
pub enum User {
    /// In place of root.
    Other,
    /// An ordinary user who is root of a user namespace, where no other user exists.
    Remapped,
    Ordinary,
}

impl User {
    /// Gives it our folder. From then on, it may replace any file there.
    pub fn owning(folder: &Path) -> io::Result<Self> {
        if folder.metadata()?.uid() != 0 {
            return Ok(Self::Ordinary);
        }
        match give_away(folder) {
            Err(error) if error.kind() == io::ErrorKind::InvalidInput => Ok(Self::Remapped),
            outcome => outcome.map(|()| Self::Other),
        }
    }

    /// The program keeps the command's process number, and ends with the thread that starts it.
    pub fn command(self, program: &OsStr) -> Command {
        let change = match self {
            Self::Other => format!("--reuid={USER} --regid={USER} --clear-groups"),
            Self::Remapped => format!("unshare --user --map-user={USER} --map-group={USER}"),
            Self::Ordinary => String::new(),
        };
        let mut command = Command::new("setpriv");
        command.args(["--inh-caps=-all", "--pdeathsig=KILL"]).args(change.split_whitespace());
        command.arg("--").arg(program);
        command
    }
}

/// The folder comes last, since it keeps the new owner out until then.
fn give_away(path: &Path) -> io::Result<()> {
    if path.symlink_metadata()?.is_dir() {
        fs::read_dir(path)?.try_for_each(|entry| give_away(&entry?.path()))?;
    }
    lchown(path, Some(USER), Some(USER))
}
