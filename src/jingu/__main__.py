from jingu.cli import main

main()
