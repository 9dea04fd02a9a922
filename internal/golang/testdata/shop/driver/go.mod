module example.com/shop/driver

go 1.21
