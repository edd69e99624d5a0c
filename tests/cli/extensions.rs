//! Each side builds a Python package's compiled parts, so that neither falls back to Python.

use crate::support::{Repo, require};

const UNTIMED: [&str; 2] = ["--threshold", "time=off"];

const FAST_C: &str = r#"#include <Python.h>
#ifndef __OPTIMIZE__
#error it is not optimised
#endif
static PyObject *total(PyObject *self, PyObject *data) {
  for (volatile int i = 0; i < 1000000; i++);
  Py_RETURN_NONE;
}
static PyMethodDef methods[] = {{"total", total, METH_O, NULL}, {NULL}};
static PyModuleDef module = {PyModuleDef_HEAD_INIT, "_fast", NULL, -1, methods};
PyMODINIT_FUNC PyInit__fast(void) { return PyModule_Create(&module); }
"#;

fn project(module: &str) -> Repo {
    require(
        "Python's headers",
        "/usr/bin/python3 -c 'import ensurepip' && ls /usr/include/python3*/Python.h",
    );
    let setup = format!(
        "from setuptools import Extension, setup\nsetup(name='tally', packages=['tally'], package_dir={{'': 'src'}}, ext_modules=[Extension('{module}', ['fast.c'])])"
    );
    let package =
        format!("try:\n    from {module} import total\nexcept ImportError:\n    total = len");
    let mut repo = Repo::with(&[
        ("setup.py", &setup),
        ("fast.c", FAST_C),
        ("src/tally/__init__.py", &package),
        ("app.py", "import tally\ntally.total('')"),
        ("run", "#!/bin/sh\nexec ./inner"),
        ("inner", "#!/bin/sh\nexec python3 app.py"),
        ("perfgate.toml", "[[bench]]\nname = 'work'\ncommand = ['./run']"),
    ]);
    repo.set("PATH", "/usr/bin:/bin");
    repo
}

#[test]
#[ignore = "downloads setuptools"]
fn a_slower_extension_fails_at_its_line_inside_a_package_or_beside_it() {
    for module in ["tally._fast", "_fast"] {
        let repo = project(module);
        repo.edit("fast.c", "1000000", "9000000");
        repo.check(&UNTIMED).blames("instructions", "total").says(&["fast.c:6"]);
    }
}

#[test]
#[ignore = "downloads setuptools"]
fn one_that_does_not_build_is_an_error_unless_the_config_does_without() {
    let repo = project("tally._fast");
    repo.edit("fast.c", "volatile", "nonsense");
    repo.check(&UNTIMED).exits(2).says(&["nonsense", "`build_extensions = false`"]);
    repo.edit("perfgate.toml", "[[bench]]", "build_extensions = false\n[[bench]]");
    repo.check(&UNTIMED).exits(0).warns("unread-change");
}

#[test]
#[ignore = "downloads setuptools"]
fn work_that_an_extension_gives_the_interpreter_is_the_extensions() {
    let repo = project("_fast");
    repo.edit(
        "fast.c",
        "i++);",
        "i++);\n  for (long i = 0; i < 90000; i++) Py_DECREF(PyUnicode_FromFormat(\"%ld\", i));",
    );
    let outcome = repo.check(&UNTIMED);
    assert_eq!(
        outcome.exits(1).bench("work")["explanation"]["owner"],
        "total",
        "{}",
        outcome.stdout
    );
    outcome.says(&["Where:    `total`", "fast.c:7"]);
}
