//! A real Gitea on loopback.

use std::net::{TcpListener, TcpStream};
use std::os::unix::fs::MetadataExt;
use std::os::unix::process::CommandExt;
use std::process::{Child, Command, Stdio};
use std::time::Duration;

use serde_json::{Value, json};

const PASSWORD: &str = "made-up-for-the-tests";
pub const JSON: &str = "content-type: application/json";
const NOBODY: u32 = 65534;

/// Its users are `owner`, `guest` and `bot`.
pub struct Gitea {
    pub url: String,
    process: Child,
    _home: tempfile::TempDir,
}

impl Gitea {
    pub fn start() -> Self {
        let (program, home) = (crate::tool("forge/bin/gitea"), tempfile::tempdir().unwrap());
        let address = TcpListener::bind("127.0.0.1:0").unwrap().local_addr().unwrap();
        let (folder, port, url) = (home.path(), address.port(), format!("http://{address}"));
        let settings = format!(
            "[server]\nHTTP_ADDR = 127.0.0.1\nHTTP_PORT = {port}\nROOT_URL = {url}/\n\
             DISABLE_SSH = true\nOFFLINE_MODE = true\n[database]\nDB_TYPE = sqlite3\n\
             [security]\nINSTALL_LOCK = true\nPASSWORD_HASH_ALGO = pbkdf2_v1\n\
             [cron.update_checker]\nENABLED = false\n[log]\nLEVEL = error\n"
        );
        let config = folder.join("app.ini");
        std::fs::write(&config, settings).unwrap();
        // Gitea refuses to run as root.
        let is_root = folder.metadata().unwrap().uid() == 0;
        for path in [folder, &config].into_iter().filter(|_| is_root) {
            std::os::unix::fs::chown(path, Some(NOBODY), Some(NOBODY)).unwrap();
        }
        let gitea = |words: &str| {
            let mut command = Command::new(&program);
            command.args(words.split(' ')).arg("--config").arg(&config).current_dir(folder);
            command.env_clear().env("PATH", std::env::var_os("PATH").unwrap());
            command.env("HOME", folder).env("GITEA_WORK_DIR", folder).env("USER", "nobody");
            if is_root {
                command.uid(NOBODY).gid(NOBODY);
            }
            command
        };
        let users = ["owner", "guest", "bot"].map(|name| {
            format!(
                "admin user create --username {name} --password {PASSWORD} \
                 --email {name}@example.invalid --must-change-password=false"
            )
        });
        for words in ["migrate".to_owned()].iter().chain(&users) {
            let output = gitea(words).output().unwrap();
            assert!(output.status.success(), "{output:?}");
        }
        let process = gitea("web").stdout(Stdio::null()).stderr(Stdio::null()).spawn().unwrap();
        let mut server = Self { url, process, _home: home };
        while TcpStream::connect(address).is_err() {
            assert_eq!(server.process.try_wait().unwrap(), None, "Gitea stopped");
            std::thread::sleep(Duration::from_millis(100));
        }
        server
    }

    /// A GET if there is no body, and otherwise a POST.
    pub fn ask(&self, user: &str, path: &str, body: Option<Value>) -> Value {
        let body = body.map(|body| body.to_string());
        let flags = body.as_ref().map_or(vec![], |body| vec!["-H", JSON, "-d", body]);
        self.curl(user, path, &flags)
    }

    /// Null if the answer is empty.
    pub fn curl(&self, user: &str, path: &str, flags: &[&str]) -> Value {
        let output = Command::new("curl")
            .args(["-sS", "--fail-with-body", "--noproxy", "*", "--max-time", "120"])
            .args(["-u", &format!("{user}:{PASSWORD}")])
            .args(flags)
            .arg(format!("{}/api/v1{path}", self.url))
            .output()
            .unwrap();
        assert!(output.status.success(), "{path}: {output:?}");
        serde_json::from_slice(&output.stdout).unwrap_or_default()
    }

    pub fn token(&self, scopes: &[&str]) -> String {
        let wanted = json!({ "name": scopes.concat(), "scopes": scopes });
        self.ask("bot", "/users/bot/tokens", Some(wanted))["sha1"].as_str().unwrap().into()
    }

    pub fn allow_pushes_by_bot(&self) {
        let flags = ["-X", "PUT", "-H", JSON, "-d", r#"{"permission": "write"}"#];
        self.curl("owner", "/repos/owner/app/collaborators/bot", &flags);
    }

    /// The address at which `user` can push to their `app`.
    pub fn remote(&self, user: &str) -> String {
        format!("{}/{user}/app.git", self.url.replace("//", &format!("//{user}:{PASSWORD}@")))
    }

    /// Asks until the answer `is_ready`, since Gitea takes in a push after it has acknowledged it.
    pub fn wait_for(&self, path: &str, is_ready: impl Fn(&Value) -> bool) -> Value {
        let ask = |_| {
            std::thread::sleep(Duration::from_millis(200));
            self.ask("owner", path, None)
        };
        (0..150).map(ask).find(is_ready).unwrap_or_else(|| panic!("{path} missed the push"))
    }

    /// Those of the first pull request.
    pub fn comments(&self) -> Vec<Value> {
        let comments = self.ask("owner", "/repos/owner/app/issues/1/comments", None);
        serde_json::from_value(comments).unwrap()
    }
}

impl Drop for Gitea {
    fn drop(&mut self) {
        self.process.kill().ok();
        self.process.wait().ok();
    }
}
