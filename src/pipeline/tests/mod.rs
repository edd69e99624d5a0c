//! Plan, gather and judge together, on scripted instruments. No process runs.

mod drift;
mod ends;
mod intent;
mod law;
mod measuring;
mod planning;
mod script;
