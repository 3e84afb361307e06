from jurystream.cli import main

main()
