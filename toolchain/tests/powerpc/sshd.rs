//! An sshd of the test's own on the loopback address, with one made-up user.

use std::fs;
use std::io::{BufRead, BufReader};
use std::net::TcpListener;
use std::os::unix::fs::{MetadataExt, PermissionsExt, chown, symlink};
use std::os::unix::process::CommandExt;
use std::path::{Path, PathBuf};
use std::process::{Child, Command, Stdio};
use std::{env, io, thread};

use tempfile::TempDir;

use crate::{printed, with_default_signals};

/// As root, sshd would need a user and a folder of its own in the system.
const UNPRIVILEGED: u32 = 65534;

#[derive(Clone, Copy, Debug)]
pub(crate) enum Kind {
    /// Today's sshd, with bash.
    Usual,
    /// The algorithms of OpenSSH 4.3, a C shell that greets, and only a few of BusyBox's commands. As under
    /// Dropbear, a session's command leads no process group.
    OldAndBare,
}

pub(crate) struct Sshd {
    folder: TempDir,
    process: Child,
}

fn find(program: &str) -> PathBuf {
    let path = format!("{}:/usr/sbin", env::var("PATH").unwrap());
    let found = env::split_paths(&path).map(|folder| folder.join(program)).find(|file| file.is_file());
    found.unwrap_or_else(|| panic!("there is no {program}; .ci/run installs it"))
}

impl Sshd {
    pub(crate) fn start(kind: Kind) -> Sshd {
        let folder = tempfile::tempdir_in("/tmp").unwrap();
        let (root, home) = (folder.path(), folder.path().join("a home"));
        let user = Some(root.metadata().unwrap().uid()).filter(|&user| user != 0).unwrap_or(UNPRIVILEGED);
        let write = |name: &str, text: &str| fs::write(root.join(name), text).unwrap();
        fs::create_dir(&home).unwrap();
        let (shell, key, settings) = match kind {
            Kind::Usual => {
                (find("bash"), ["-ted25519", "-b256"], format!("SetEnv PATH={}", env::var("PATH").unwrap()))
            }
            Kind::OldAndBare => {
                fs::create_dir(root.join("bin")).unwrap();
                fs::copy(find("busybox"), root.join("bin/busybox")).unwrap();
                fs::copy(find("tcsh"), root.join("tcsh")).unwrap();
                for command in ["sh", "tar", "find", "cat", "chmod", "mkdir", "rm", "setsid", "sleep"] {
                    symlink("busybox", root.join("bin").join(command)).unwrap();
                }
                write("bin/fork", "\"$@\"; exit");
                let bin = root.join("bin").display().to_string();
                write(
                    "a home/.cshrc",
                    &format!("setenv PATH {bin}\nalias exec sh {bin}/fork\necho -n Welcome\n"),
                );
                let algorithms = "KexAlgorithms diffie-hellman-group14-sha1\nHostKeyAlgorithms ssh-rsa\n\
                                  Ciphers aes128-ctr\nMACs hmac-sha1";
                (root.join("tcsh"), ["-trsa", "-b1024"], algorithms.into())
            }
        };
        for name in ["host_key", "user_key"] {
            printed(Command::new("ssh-keygen").args(key).args(["-N", "", "-f", name]).current_dir(root));
        }
        write("passwd", &format!("player:x:{user}:{user}::{}:{}\n", home.display(), shell.display()));
        write("group", &format!("player:x:{user}:\n"));
        let at = root.display();
        write(
            "sshd_config",
            &format!(
                "ListenAddress 127.0.0.1\nHostKey {at}/host_key\nAuthorizedKeysFile {at}/user_key.pub\nStrictModes no\n\
                 PasswordAuthentication no\nKbdInteractiveAuthentication no\nPidFile none\n{settings}\n"
            ),
        );
        fs::set_permissions(root, fs::Permissions::from_mode(0o755)).unwrap();
        fs::copy(find("sshd"), root.join("sshd")).unwrap();
        [&home, &root.join("host_key")].iter().for_each(|path| chown(path, Some(user), None).unwrap());

        let (process, port) = (0..5).find_map(|_| listen(root, user)).expect("sshd did not start");
        write(
            "known_hosts",
            &format!("[127.0.0.1]:{port} {}", fs::read_to_string(root.join("host_key.pub")).unwrap()),
        );
        write(
            "ssh_config",
            &format!(
                "HostName 127.0.0.1\nPort {port}\nUser player\nIdentityFile {at}/user_key\nIdentityAgent none\n\
                 UserKnownHostsFile {at}/known_hosts\nBatchMode yes\n"
            ),
        );
        Sshd { folder, process }
    }

    pub(crate) fn home(&self) -> PathBuf {
        self.folder.path().join("a home")
    }

    /// The client's settings.
    pub(crate) fn config(&self) -> PathBuf {
        self.folder.path().join("ssh_config")
    }

    /// Makes this `command`'s host.
    pub(crate) fn serve<'a>(&self, command: &'a mut Command) -> &'a mut Command {
        command
            .env("POWERPC_HOST", "console")
            .env("POWERPC_SSH", format!("ssh -F {}", self.config().display()))
    }

    /// What runs have left in the user's home folder.
    pub(crate) fn leftovers(&self) -> Vec<PathBuf> {
        let paths = fs::read_dir(self.home()).unwrap().map(|entry| entry.unwrap().path());
        paths.filter(|path| !path.ends_with(".cshrc")).collect()
    }
}

/// Starts sshd on a port that was free a moment ago. It may have been taken since.
fn listen(root: &Path, user: u32) -> Option<(Child, u16)> {
    let port = TcpListener::bind("127.0.0.1:0").unwrap().local_addr().unwrap().port();
    let mut sshd = with_default_signals(root.join("sshd"));
    sshd.args(["-D", "-e", "-p", &port.to_string(), "-f"]).arg(root.join("sshd_config")).uid(user);
    sshd.env("LD_PRELOAD", "libnss_wrapper.so").env("NSS_WRAPPER_PASSWD", root.join("passwd"));
    let mut process =
        sshd.env("NSS_WRAPPER_GROUP", root.join("group")).stderr(Stdio::piped()).spawn().unwrap();
    let mut log = BufReader::new(process.stderr.take().unwrap());
    if (&mut log)
        .lines()
        .map(Result::unwrap)
        .inspect(|line| println!("{line}"))
        .any(|line| line.contains("listening"))
    {
        thread::spawn(move || io::copy(&mut log, &mut io::sink()));
        return Some((process, port));
    }
    process.wait().unwrap();
    None
}

impl Drop for Sshd {
    fn drop(&mut self) {
        self.process.kill().and_then(|()| self.process.wait()).unwrap();
    }
}
