module example.com/shop

go 1.21

require example.com/shop/driver v0.0.0

replace example.com/shop/driver => ./driver
