module example.com/driver/v5

go 1.21
