from aaii.cli import main

main()
