//! Input past a limit is refused quickly, and input within it needs little memory.
