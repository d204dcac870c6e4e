from lmhead_tui.cli import main

main()
