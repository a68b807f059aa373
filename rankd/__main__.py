from rankd.cli import main

main()
