dmvx_part(keeper dmvx_monitor)
