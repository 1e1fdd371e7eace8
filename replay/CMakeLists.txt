dmvx_part(replay dmvx_recording dmvx_monitor)
