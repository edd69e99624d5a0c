//! Simulates what `setup` leaves running, and counts it only while the command runs.

use std::path::{Path, PathBuf};
use std::time::Duration;

use rustix::process::{Pid, Signal};

use super::launcher::WAITS_TO_COUNT;
use crate::diagnostic::{Context, Result};
use crate::instrument::Toolbox;
use crate::instrument::find_valgrind::REAL;
use crate::model::{OPEN_REGION_FILE, Servers};
use crate::sys::process::Process;
use crate::sys::{descendants, files};

/// A server that is still busy after so long is taken never to rest.
const PATIENCE: Duration = Duration::from_secs(120);
const QUIET: Duration = Duration::from_millis(100);

pub struct SimulatedServers<'a> {
    pub toolbox: &'a Toolbox,
    pub folder: PathBuf,
    /// Callgrind takes orders from outside. DHAT follows the file of the open region.
    pub takes_orders: bool,
}

impl SimulatedServers<'_> {
    /// For `setup`, beside the command's own.
    pub fn options(&self, servers: &Servers) -> Vec<String> {
        let mut options = Vec::new();
        if self.takes_orders {
            options.extend(["--vgdb=yes".into(), self.prefix(), WAITS_TO_COUNT.into()]);
        }
        let names =
            servers.others.iter().filter_map(|it| Some(format!("*/{}", it.file_name()?.to_str()?)));
        let skipped = names.reduce(|all, name| format!("{all},{name}"));
        options.extend(skipped.map(|it| format!("--trace-children-skip={it}")));
        options
    }

    fn prefix(&self) -> String {
        format!("--vgdb-prefix={}/vgdb", self.folder.display())
    }

    pub fn prepare(&self) -> Result<()> {
        files::create_folder(&self.folder)?;
        self.set_open(0)
    }

    /// In place, since the servers may have it mapped.
    fn set_open(&self, number: u32) -> Result<()> {
        use std::io::Write;
        let path = self.folder.join(OPEN_REGION_FILE);
        let file = std::fs::File::options().write(true).create(true).truncate(false).open(&path);
        file.and_then(|mut it| it.write_all(&number.to_ne_bytes())).cannot("write", &path)
    }

    /// Once they have started up.
    pub fn start_counting(&self) -> Result<()> {
        descendants::wait_for_rest(QUIET, PATIENCE);
        self.set_open(1)?;
        self.tell_all(&["instrumentation", "on"])
    }

    /// Once they have finished what the command asked of them.
    pub fn stop_counting(&self) -> Result<()> {
        descendants::wait_for_rest(QUIET, PATIENCE);
        self.set_open(0)?;
        if self.takes_orders {
            return self.tell_all(&["dump", "served"]);
        }
        // DHAT writes only at the end, and no program expects this signal.
        descendants::signal(self.simulated(), Signal::POWER);
        descendants::wait_for_rest(QUIET, PATIENCE);
        Ok(())
    }

    fn simulated(&self) -> impl Iterator<Item = Pid> {
        let folder = self.folder.to_string_lossy().replace('%', "%%");
        descendants::all().into_iter().filter(move |id| {
            files::read_text(Path::new(&format!("/proc/{id}/cmdline"))).contains(&folder)
        })
    }

    fn tell_all(&self, order: &[&str]) -> Result<()> {
        let real = self.toolbox.folder.join(REAL);
        let vgdb = std::fs::read_link(&real).cannot("read", &real)?.with_file_name("vgdb");
        for id in self.simulated().filter(|_| self.takes_orders) {
            let options = [self.prefix(), format!("--pid={id}"), "--max-invoke-ms=10".into()];
            let told =
                Process { timeout: PATIENCE, ..Process::new(&vgdb) }.args(options).args(order);
            // One that has ended meanwhile has written its counts.
            if let (Err(problem), true) = (told.succeed("vgdb"), descendants::all().contains(&id)) {
                return Err(problem
                    .during("its server could not be counted")
                    .help("in Docker, add `--cap-add SYS_PTRACE`"));
            }
        }
        Ok(())
    }
}
