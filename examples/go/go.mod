module rowcl-example

go 1.21
