from faceguise.cli.main import main

main()
