//! `completions`: shell completions and the manual page.

use std::io::Write;

use clap::{CommandFactory, ValueEnum};
use clap_complete::Shell;

use super::{Cli, Common};

#[derive(clap::Args)]
pub struct Arguments {
    /// The shell, or `man` for the manual page
    #[arg(value_parser = ["bash", "elvish", "fish", "powershell", "zsh", "man"])]
    shell: String,
}

pub fn run(arguments: Arguments, _common: &Common) -> anyhow::Result<()> {
    let mut text = Vec::new();
    match Shell::from_str(&arguments.shell, false) {
        Ok(shell) => clap_complete::generate(shell, &mut Cli::command(), "filterscope", &mut text),
        Err(_) => manual(&mut text)?,
    }
    Ok(std::io::stdout().write_all(&text)?)
}

/// One page, with a section for each command.
fn manual(text: &mut Vec<u8>) -> std::io::Result<()> {
    let command = Cli::command();
    let page = clap_mangen::Man::new(command.clone());
    page.render_title(text)?;
    page.render_name_section(text)?;
    page.render_synopsis_section(text)?;
    page.render_options_section(text)?;
    for subcommand in command.get_subcommands() {
        let name = format!("filterscope {}", subcommand.get_name());
        let page = clap_mangen::Man::new(subcommand.clone().bin_name(&name));
        let mut sections = Vec::new();
        page.render_synopsis_section(&mut sections)?;
        page.render_description_section(&mut sections)?;
        page.render_options_section(&mut sections)?;
        write!(text, ".SH {}\n{}", name.to_uppercase(), String::from_utf8_lossy(&sections).replace(".SH ", ".SS "))?;
    }
    page.render_extra_section(text)
}
