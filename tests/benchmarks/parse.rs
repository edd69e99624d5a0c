//! Reads a 500 MB Callgrind file, beside `callgrind_annotate`. `cargo bench --bench parse`

#[path = "../support/mod.rs"]
mod support;

use std::io::{BufWriter, Write};
use std::path::Path;
use std::process::{Command, Stdio};
use std::time::Instant;

/// Many dumps of one program with 5,000 functions of 20 lines each, with cache simulation.
fn generate(path: &Path, megabytes: u64) {
    let mut random = fastrand::Rng::with_seed(1);
    let dump = |define: bool, random: &mut fastrand::Rng| {
        let mut text = String::new();
        for function in 0..5000 {
            let name = |id: u32, kind: &str| {
                if define {
                    format!("({id}) project::module_{}::{kind}_{id}", id / 50)
                } else {
                    format!("({id})")
                }
            };
            text += &format!(
                "fl={}\nfn={}\n{} 7 2 1\n",
                name(function / 10, "file"),
                name(function, "function"),
                1 + function % 10 * 30
            );
            for line in 0..19 {
                let costs: Vec<String> = (0..random.u32(1..=9))
                    .map(|event| (random.u32(..200_000) >> (2 * event)).to_string())
                    .collect();
                text += &format!("+1 {}\n", costs.join(" "));
                if line % 8 == 3 && function > 0 {
                    text += &format!(
                        "cfn=({})\ncalls={} 1\n* {}\n",
                        function * line % function.max(2) / 2,
                        random.u32(1..900),
                        costs.join(" ")
                    );
                }
            }
        }
        text
    };
    let mut file = BufWriter::new(std::fs::File::create(path).unwrap());
    write!(file, "events: Ir Dr Dw I1mr D1mr D1mw ILmr DLmr DLmw\n{}", dump(true, &mut random))
        .unwrap();
    let later = dump(false, &mut random);
    (0..megabytes * 1_000_000 / later.len() as u64)
        .for_each(|_| file.write_all(later.as_bytes()).unwrap());
}

fn measure(label: &str, command: &mut Command, path: &Path) {
    let start = Instant::now();
    let id = command
        .arg(path)
        .stdout(Stdio::null())
        .stderr(Stdio::null())
        .spawn()
        .map(|child| child.id())
        .unwrap();
    // SAFETY: zeroes are valid for `rusage`, which the kernel fills in.
    let (mut status, mut usage) = (0, unsafe { std::mem::zeroed::<libc::rusage>() });
    // SAFETY: both pointers are to live values.
    unsafe { libc::wait4(id as i32, &mut status, 0, &mut usage) };
    assert_eq!(status, 0, "{label} failed");
    let (seconds, megabytes) =
        (start.elapsed().as_secs_f64(), path.metadata().unwrap().len() as f64 / 1e6);
    println!(
        "| {label} | {megabytes:.0} MB | {seconds:.1} s | {:.0} MB/s | {} MB |",
        megabytes / seconds,
        usage.ru_maxrss / 1000
    );
}

fn main() {
    let folder = tempfile::tempdir().unwrap();
    let path = folder.path().join("callgrind.out");
    println!("| Reader | File | Time | Speed | Peak memory |\n|---|--:|--:|--:|--:|");
    for megabytes in [50, 500] {
        generate(&path, megabytes);
        measure("`perfgate profile`", Command::new(support::binary()).arg("profile"), &path);
        // It would need minutes for the larger file.
        if megabytes == 50 {
            measure(
                "`callgrind_annotate`",
                Command::new("callgrind_annotate").arg("--auto=no"),
                &path,
            );
        }
    }
}
