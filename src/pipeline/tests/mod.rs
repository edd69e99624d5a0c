//! Plan, gather and judge together, on scripted instruments. No process runs.

mod calibration;
mod coverage;
mod drift;
mod ends;
mod intent;
mod law;
mod layouts;
mod measuring;
mod outcome;
mod planning;
mod program;
mod script;
mod workloads;
