/// Each of the driver's eight channels to a GPU takes time to open, and no command keeps more than three queues busy.
const CHANNELS: &str = "CUDA_DEVICE_MAX_CONNECTIONS";

#[allow(unsafe_code)]
fn main() -> std::process::ExitCode {
    if std::env::var_os(CHANNELS).is_none() {
        // SAFETY: no other thread has started.
        unsafe { std::env::set_var(CHANNELS, "3") };
    }
    filterscope::main()
}
