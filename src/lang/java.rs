//! The JVM.

use std::path::Path;

use super::LanguageSupport;
use crate::model::{RAISE_THE_LIMIT, RuntimeFacts};
use crate::sys::elf;

/// Tells Valgrind's launcher to give the flags. The JVM would announce them, if they came in a variable.
const PREDICTABLE: &str = "PERFGATE_PREDICTABLE_JVM";

/// The program's own flags come later, and so win.
const FLAGS: &str = concat!(
    "-XX:+IgnoreUnrecognizedVMOptions ",
    // With one processor it picks the serial collector, unless another is asked for.
    "-XX:ActiveProcessorCount=1 ",
    // Code is compiled when its count says so, and not whenever a thread gets to it.
    "-Xbatch ",
    // The optimising compiler's own work would be most of a short run, and follows no edit steadily.
    "-XX:TieredStopAtLevel=1 ",
    // These go by the clock.
    "-XX:-UsePerfData ",
    "-XX:+UnlockDiagnosticVMOptions ",
    "-XX:GuaranteedSafepointInterval=0",
);

pub fn support() -> LanguageSupport {
    LanguageSupport {
        runtime: RuntimeFacts {
            simulation_variables: &[(PREDICTABLE, "1")],
            simulation_flags: Some(predictable_flags),
            flag_variables: &[("JAVA_TOOL_OPTIONS", FLAGS)],
            hidden_heaps: &["java"],
            start_up_functions: &["JNI_CreateJavaVM"],
            noise: &[(&["JNI_CreateJavaVM"], "the JVM's compiler and collector", RAISE_THE_LIMIT)],
            ..RuntimeFacts::default()
        },
        ..LanguageSupport::default()
    }
}

fn predictable_flags(program: &Path) -> Vec<String> {
    let is_wanted = program.ends_with("java")
        && std::env::var_os(PREDICTABLE).is_some()
        && elf::is_elf(program);
    FLAGS.split(' ').filter(|_| is_wanted).map(String::from).collect()
}
