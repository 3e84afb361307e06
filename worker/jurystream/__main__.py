from jurystream.cli.main import main

main()
