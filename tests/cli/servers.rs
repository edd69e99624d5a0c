//! The work of what `setup` leaves running.

use crate::support::{Repo, require};

#[test]
#[ignore = "slow"]
fn a_server_is_counted_and_explained_without_its_start_up() {
    let repo = Repo::example("server");
    repo.edit("server.c", "multiple = number * number", "multiple = 2 * number");
    repo.check(&["--threshold=time=off"]).is_exact();
    repo.edit("server.c", "number += 2", "number++");
    repo.check(&[])
        .blames("instructions", "primes_below")
        .says(&["server.c:18"])
        .omits("Not covered");
}

#[test]
#[ignore = "slow"]
fn a_server_has_functions_allocations_and_a_peak() {
    let repo = Repo::example("server");
    let entry = repo
        .read("perfgate.toml")
        .split_once("[[bench]]")
        .unwrap()
        .1
        .replace("\"primes\"", "'inner'");
    let config = format!(
        "{}thresholds.allocations = '0%'\n[[bench]]{entry}function = 'primes_below'",
        repo.read("perfgate.toml")
    );
    repo.write("perfgate.toml", &config);
    let leak =
        "{ char *volatile kept = __builtin_malloc(1 << 17); __builtin_memset(kept, 1, 1 << 17); }";
    repo.edit(
        "server.c",
        "      number = primes_below",
        &format!("      {leak}\n      number = primes_below"),
    );
    let outcome = repo.check(&["--threshold=time=off"]);
    let metrics = &outcome.exits(1).has("inner", "unchanged").bench("primes")["metrics"];
    assert_eq!(
        metrics["allocations"]["head"].as_f64().unwrap()
            - metrics["allocations"]["base"].as_f64().unwrap(),
        200.0
    );
    assert_eq!(metrics["peak_memory"]["status"], "regressed", "{}", outcome.stdout);
}

#[test]
#[ignore = "slow"]
fn a_python_server_is_explained_in_python() {
    require("Python", "/usr/bin/python3 -c pass");
    let server = "import socket\ndef answer():\n    return sum(n * n for n in range(20000))\nlistener = socket.socket(socket.AF_UNIX)\nlistener.bind('socket')\nlistener.listen()\nwhile True:\n    client = listener.accept()[0]\n    while client.recv(1):\n        answer()\n        client.send(b'.')\n";
    let client = "import socket\nserver = socket.socket(socket.AF_UNIX)\nserver.connect('socket')\nfor _ in range(20):\n    server.send(b'?')\n    server.recv(1)\n";
    let config = "[[bench]]\nname = 'work'\nsetup = '/usr/bin/python3 server.py &'\ncommand = ['/usr/bin/python3', '-S', 'client.py']";
    let repo =
        Repo::with(&[("server.py", server), ("client.py", client), ("perfgate.toml", config)]);
    repo.edit("server.py", "20000", "40000");
    repo.check(&[])
        .exits(1)
        .says(&["server.py:3", "`answer`"])
        .omits("could not be sampled")
        .omits("Not covered")
        .omits("no build or benchmark read");
}
