from lesionlab.app.main import main

main()
